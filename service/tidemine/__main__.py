"""`python -m tidemine`."""

from tidemine.cli import main

if __name__ == "__main__":
    main()
