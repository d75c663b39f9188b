"""Rankings and their statistics, as pure functions of the verdict table (see `table.py`)."""
