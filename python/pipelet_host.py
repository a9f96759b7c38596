"""The program that an issuer starts for a Python pipelet. Being a script puts the SDK beside it on the path."""

from sluice._host import main

if __name__ == "__main__":
    main()
