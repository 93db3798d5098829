#!/bin/sh
# Stands in for a C compiler and an archiver in `cargo xtask cross-check`: it makes empty outputs.
for word; do
    case $word in
    -Fo*) : >"${word#-Fo}" ;;
    -out:*) : >"${word#-out:}" ;;
    *.o | *.a) [ -e "$word" ] || : >"$word" ;;
    esac
done
