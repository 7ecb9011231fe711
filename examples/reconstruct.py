"""Uploads a capture's archive, trains it and downloads the model, using only the .proto files.

Usage: reconstruct.py ADDRESS ARCHIVE MODEL.ply [ITERATIONS]
It speaks to a server on this machine; docs/deploying.md shows how to generate the imports.
"""

import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path

import grpc
from splatkiln.v1 import jobs_pb2 as api
from splatkiln.v1.jobs_pb2_grpc import JobServiceStub

CHUNK_BYTES = 1 << 20


def upload(service: JobServiceStub, archive: Path) -> api.Input:
    with archive.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    listing = api.File(path=archive.name, size=archive.stat().st_size, sha256=digest)
    started = service.StartUpload(api.StartUploadRequest(files=[listing]))

    def missing_chunks() -> Iterator[api.UploadChunk]:
        yield api.UploadChunk(upload_id=started.id)
        with archive.open("rb") as file:
            for offset in range(started.received[0], listing.size, CHUNK_BYTES):
                file.seek(offset)
                yield api.UploadChunk(offset=offset, data=file.read(CHUNK_BYTES))

    if not started.complete:
        service.WriteUpload(missing_chunks())
    return api.Input(upload=f"{started.id}/{archive.name}")


def reconstruct(address: str, archive: str, model: str, iterations: str | None = None) -> None:
    if Path(model).exists():
        sys.exit(f"{model} exists already.")
    service = JobServiceStub(grpc.insecure_channel(address))
    spec = api.JobSpec(inputs={"scene": upload(service, Path(archive))})
    if iterations:
        spec.options.iterations = int(iterations)
    job = service.SubmitJobs(api.SubmitJobsRequest(jobs=[spec])).jobs[0]

    for job in service.WatchJob(api.WatchJobRequest(id=job.id)):
        print(api.Job.State.Name(job.state), job.progress.step, file=sys.stderr)
    if job.state != api.Job.SUCCEEDED:
        sys.exit(f"Job {job.id} did not succeed. {job.error.message}")

    chunks = service.DownloadFile(api.DownloadFileRequest(id=job.id, path="model.ply"))
    Path(model).write_bytes(b"".join(chunk.data for chunk in chunks))


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    try:
        reconstruct(*sys.argv[1:])
    except grpc.RpcError as error:
        sys.exit(error.details())
