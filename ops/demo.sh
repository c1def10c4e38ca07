#!/bin/sh
# The main job on a new starter workspace: a healthy pipeline, a bad deploy and its cause, then a cheaper configuration.
set -eu
folder=$1

step() { printf '\n\033[1m$ goldwatch %s\033[0m\n' "$*"; goldwatch "$@"; }

# Only a folder that an earlier demo made is cleared.
[ ! -e "$folder/.demo" ] || rm -r "$folder"
step init "$folder"
cd "$folder"
touch .demo

step run handbook rag

printf '\nA bad deploy: the export of the handbook loses three pages.\n'
mkdir lost
for page in billing refunds luggage; do mv "gold_sets/handbook/$page.md" lost; done

step run handbook rag
step compare handbook/rag~1 handbook/rag --examples 0
step drift handbook rag || [ $? = 1 ]  # 1 says that an incident is open

printf '\nThe deploy is rolled back. Is there a cheaper way to pass?\n'
mv lost/* gold_sets/handbook
step run handbook rag
step sweep cheaper
step recommend handbook || [ $? = 1 ]  # 1 says that none passes
step report

printf '\nThe workspace is in %s. Try there: goldwatch show handbook/rag --case billing-3\n' "$folder"
