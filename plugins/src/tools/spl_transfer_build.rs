tranchelock_plugins::component!(SPL_TRANSFER_BUILD);
