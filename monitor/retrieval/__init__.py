"""Chunks, embeddings and indexes for the rag pipeline."""
