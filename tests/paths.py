from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[1]
FIXTURES_DIRECTORY = Path(__file__).with_name("fixtures")
