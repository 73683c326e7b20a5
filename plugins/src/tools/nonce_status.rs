tranchelock_plugins::component!(NONCE_STATUS);
