"""How django-axes throttles wrong passwords. `throttling` says whose attempts are counted together."""

from datetime import timedelta

AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
# Never by address alone: behind a proxy, everyone may share one.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "console.accounts.throttling.counter_name"
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_CALLABLE = "console.accounts.lock_out_page.locked_out"

# The audit log has the sign-ins.
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False
# axes stores the other fields of a form that carried a wrong password.
AXES_SENSITIVE_PARAMETERS = ["username", "new_password", "repeated_password", "csrfmiddlewaretoken"]
