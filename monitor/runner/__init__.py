"""The main job: replay a gold set through a pipeline, score the answers, and store both."""
