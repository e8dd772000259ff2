"""How django-axes throttles wrong passwords."""
