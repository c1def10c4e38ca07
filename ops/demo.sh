#!/bin/sh
# The main job on a new starter workspace: a healthy pipeline, a bad deploy, and what changed.
set -eu
folder=$1

step() { printf '\n\033[1m$ goldwatch %s\033[0m\n' "$*"; goldwatch "$@"; }

# Only a folder that an earlier demo made is cleared.
[ ! -e "$folder/.demo" ] || rm -r "$folder"
step init "$folder"
cd "$folder"
touch .demo

step run handbook rag

printf '\nA bad deploy: the export of the handbook loses two pages.\n'
rm gold_sets/handbook/billing.md gold_sets/handbook/refunds.md

step run handbook rag
step compare handbook/rag~1 handbook/rag --examples 3

printf '\nThe workspace is in %s. Try there: goldwatch show handbook/rag --case billing-3\n' "$folder"
