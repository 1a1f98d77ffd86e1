#!/bin/sh
# Starts a browser that dies with Playwright's driver. Chromium does so by itself, when its pipe closes;
# a stock Firefox is driven over a socket and would stay.
exec setpriv --pdeathsig KILL "$RICEFACTOR_TETHERED" "$@"
