from .logs import quiet_optuna as quiet_optuna
