"""as_app.py PROGRAM ARGUMENT...: runs a program that refuses to be root."""
import os
import sys

os.setgid(1000)
os.setuid(1000)
os.execv(sys.argv[1], sys.argv[1:])
