"""A Chroma collection to search: built here from documents, or already on a server."""

import asyncio
import json
import shutil
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import numpy as np
from pydantic import Field

from monitor import locks
from monitor.errors import CallError, CouldNotFinish, InputError, excerpt, suggestion
from monitor.records import Passage
from monitor.settings import Settings, Url

Distance = Literal["cosine", "l2", "ip"]
Build = Callable[[], Awaitable[tuple[list[Passage], list[list[float]]]]]

_COLLECTION = "chunks"
_TWINS = "goldwatch_twins"
_FINISHED = "finished-2"  # the number is the layout's: an index in an older one is built again


class ChromaServer(Settings):
    url: Url
    collection: str
    tenant: str = "default_tenant"
    database: str = "default_database"
    headers: dict[str, str] = Field(default_factory=dict)


class ChromaIndex:
    def __init__(self, client: Any, collection: Any) -> None:
        self._client = client
        self._collection = collection

    @property
    def state(self) -> tuple[str, int]:
        """What a server tells about a collection's content: its id and its size."""
        return str(self._collection.id), self._collection.count()

    async def search(self, vector: Sequence[float], count: int) -> tuple[Passage, ...]:
        """The nearest passages. A passage's score is its distance, so smaller is closer."""
        try:
            found = await asyncio.to_thread(self._collection.query, query_embeddings=[list(vector)], n_results=count)
        except Exception as error:  # Chroma raises a bare Exception for some HTTP errors
            if "dimension" in str(error):
                raise InputError(
                    f'The Chroma collection "{self._collection.name}" was built with another embedder '
                    f"({excerpt(str(error))}). Set the pipeline's embedder to that one."
                ) from error
            raise CallError(f"Chroma failed: {excerpt(str(error))}", retryable=True) from error
        rows = zip(*(found[key][0] for key in ("ids", "documents", "metadatas", "distances")), strict=True)
        passages = []
        for name, text, metadata, distance in rows:
            about = metadata or {}
            passages.append(Passage(text or "", str(about.get("source", name)), distance))
            passages += [Passage(twin, source, distance) for twin, source in json.loads(about.get(_TWINS, "[]"))]
        return tuple(passages[:count])

    def close(self) -> None:
        self._client.close()


async def embedded(folder: Path, distance: Distance, build: Build) -> ChromaIndex:
    """The index in `folder`, which is built first unless a finished one is there."""
    import chromadb

    finished = folder / _FINISHED
    with ExitStack() as held:
        await asyncio.to_thread(held.enter_context, locks.holding(folder.with_suffix(".lock")))
        if finished.exists():
            client = chromadb.PersistentClient(folder, _settings())
            return ChromaIndex(client, client.get_collection(_COLLECTION, embedding_function=None))
        chunks, vectors = await build()
        shutil.rmtree(folder, ignore_errors=True)
        client = chromadb.PersistentClient(folder, _settings())
        configuration = {"hnsw": {"space": distance}}
        collection = client.create_collection(_COLLECTION, configuration=configuration, embedding_function=None)
        step, groups = client.get_max_batch_size(), _alike(chunks, vectors)
        for start in range(0, len(groups), step):
            part = groups[start : start + step]
            collection.add(
                ids=[str(first) for first, *_ in part],
                embeddings=[vectors[first] for first, *_ in part],
                documents=[chunks[first].text for first, *_ in part],
                metadatas=[
                    {
                        "source": chunks[first].source,
                        _TWINS: json.dumps([(chunks[i].text, chunks[i].source) for i in rest]),
                    }
                    for first, *rest in part
                ],
            )
        finished.touch()
        return ChromaIndex(client, collection)


def _alike(chunks: Sequence[Passage], vectors: Sequence[Sequence[float]]) -> list[list[int]]:
    """The positions of the chunks that share a text or a vector, which are stored as one row.

    In Chroma's HNSW graph, equal vectors take up each other's links, and other chunks can then no longer be reached.
    The text counts too, because its vector differs in the last digits from one batch to the next.
    """
    by_text: dict[str, bytes] = {}
    groups: dict[bytes, list[int]] = {}
    for position, (chunk, vector) in enumerate(zip(chunks, vectors, strict=True)):
        key = by_text.setdefault(chunk.text, np.array(vector, dtype=np.float32).tobytes())
        groups.setdefault(key, []).append(position)
    return list(groups.values())


def remote(server: ChromaServer) -> ChromaIndex:
    import chromadb

    address = urlsplit(server.url)
    try:
        client = chromadb.HttpClient(
            host=server.url,
            port=address.port or (443 if address.scheme == "https" else 80),
            ssl=address.scheme == "https",
            headers=dict(server.headers),  # the client adds its own to this very dict
            settings=_settings(),
            tenant=server.tenant,
            database=server.database,
        )
        return ChromaIndex(client, client.get_collection(server.collection, embedding_function=None))
    except chromadb.errors.NotFoundError as error:
        names = [collection.name for collection in client.list_collections()] if "ollection" in str(error) else []
        raise InputError(f"Chroma at {server.url}: {error}. {suggestion(server.collection, names)}") from error
    except (chromadb.errors.ChromaAuthError, chromadb.errors.AuthorizationError) as error:
        raise InputError(
            f"Chroma at {server.url} refused access ({excerpt(str(error))}). Check its headers, tenant and database."
        ) from error
    except Exception as error:
        raise CouldNotFinish(f"Chroma at {server.url} can't be reached: {excerpt(str(error))}") from error


def _settings() -> Any:
    import chromadb

    # Chroma reads the environment and .env too, and refuses a URL that differs from the host and port found there.
    return chromadb.Settings(anonymized_telemetry=False, chroma_server_host=None, chroma_server_http_port=None)
