tranchelock_plugins::component!(PAYMENT_WATCH);
