"""The program that an issuer starts for a Python pipelet. Being a script puts the SDK beside it on the path."""

from sluice._host import main
from sluice._loading import import_parents_file

if __name__ == "__main__":
    main()
elif __name__ == "__mp_main__":  # In a process that multiprocessing starts afresh.
    import_parents_file()
