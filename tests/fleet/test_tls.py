"""TLS and API keys, as the SDK's environment variables set them. A proxy in front of Temporal demands both."""

import asyncio
import contextlib
import ssl
import subprocess

import pytest

from stepscope.debug.control.fleet import connect
from stepscope.errors import StepscopeError

KEY = "XZZXXXZXZZZX"
KEY_IN_HTTP2 = KEY.replace("X", "11111100").replace("Z", "11111101")  # the Huffman code of RFC 7541


@pytest.fixture
def certificate(tmp_path):
    """It serves as the authority, the server's and the client's."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", "/CN=fleet", "-addext", "subjectAltName=DNS:fleet.test"]
    command += ["-addext", "basicConstraints=critical,CA:FALSE", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    return str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")


async def proxy_to(address, certificate, sent):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate[0])
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(*certificate)
    context.set_alpn_protocols(["h2"])

    async def pipe(reader, writer, copy):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                copy.extend(data)
                writer.write(data)

    async def serve(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*address.split(":"))
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(pipe(reader, far_writer, sent), pipe(far_reader, writer, bytearray()))

    return await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)


async def test_a_run_goes_through_with_a_client_certificate_and_a_key(fleet, certificate, monkeypatch):
    sent = bytearray()
    with contextlib.closing(await proxy_to(fleet.address, certificate, sent)) as proxy:
        address = fleet.options[1] = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("TEMPORAL_API_KEY", KEY)
        monkeypatch.setenv("TEMPORAL_TLS_SERVER_NAME", "fleet.test")
        with pytest.raises(StepscopeError, match=r"cannot be reached at .*: TLS failed: InvalidCertificate") as refusal:
            await connect(address, fleet.record_store)
        assert (KEY in str(refusal.value), sent) == (False, b"")

        monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", certificate[0])
        monkeypatch.setenv("TEMPORAL_TLS_CLIENT_CERT_PATH", certificate[0])
        monkeypatch.setenv("TEMPORAL_TLS_CLIENT_KEY_PATH", certificate[1])
        await asyncio.to_thread(fleet.workers, "example:guess")
        result = await asyncio.to_thread(fleet.do, "run", "example:guess", *fleet.options)
    assert result["status"] == "finished"
    assert KEY_IN_HTTP2 in "".join(f"{byte:08b}" for byte in sent)

    monkeypatch.setenv("TEMPORAL_TLS_CLIENT_KEY_PATH", "absent.pem")
    with pytest.raises(StepscopeError, match=r"settings cannot be read.*absent\.pem"):
        await connect(address, fleet.record_store)
