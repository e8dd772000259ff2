"""When it is computed: runs, tasks, attempts, admission, dispatch and rescue."""
