# Copy to .github/workflows/ in the repository that holds your workspace.
# It needs a committed baseline: goldwatch baseline export faq prod
name: goldwatch gate
on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # GOLDWATCH_SOURCE is where your copy lives: git+https://… or the address of a wheel.
      - run: pip install "$GOLDWATCH_SOURCE"
        env:
          GOLDWATCH_SOURCE: ${{ vars.GOLDWATCH_SOURCE }}
      - name: Gate the staging deploy
        run: goldwatch gate faq prod --set "url=$STAGING_URL/ask" --max-cost 5 --junit gate.xml --markdown "$GITHUB_STEP_SUMMARY"
        env:
          STAGING_URL: ${{ vars.STAGING_URL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate
          path: gate.xml
