"""People, groups and service principals: their roles and their credentials."""
