"""Files that arrive in volumes: the storage rules that batch them, and the pages that show them."""
