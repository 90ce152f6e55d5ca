import socket
import threading
from contextlib import contextmanager

import pytest

from agent.errors import InputError, PlantgateError
from agent.service import client, requests, wire
from agent.service.service import Service
from tests.service.rig import result


@contextmanager
def listening(config, answer):
    """Stands in for the daemon, for one connection."""

    def serve():
        with Service.open(config) as service, listener.accept()[0] as connection, connection.makefile("rb") as stream:
            while (header := stream.read(wire.HEADER.size)) and answer:
                try:
                    reply = wire.encode_reply(
                        service.handle(wire.decode_request(stream.read(*wire.HEADER.unpack(header))))
                    )
                except PlantgateError as error:
                    reply = wire.encode_error(error)
                connection.sendall(reply)

    config.plant.data_dir.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with wire.socket_address(config.plant.data_dir) as address:
            listener.bind(address)
        listener.listen()
        (thread := threading.Thread(target=serve)).start()
        yield
        thread.join()


def test_typed_replies_and_errors_cross_a_socket_whose_path_is_too_long_for_an_address(rig):
    rig.tables["plant"]["data_dir"] = "deep/" * 30
    with listening(rig.config, answer=True), client.session(rig.config) as daemon:
        assert daemon.handle(requests.AddResult(result(1, 1.5), "tester")) == rig.read("result", 1)
        assert daemon.handle(requests.PairSome()) == 0
        with pytest.raises(InputError, match="no result 7"):
            daemon.handle(requests.MarkResult(7, "withdrawn", "tester"))


def test_a_daemon_that_dies_acknowledges_nothing_and_its_socket_stops_no_command(rig):
    request = requests.AddResult(result(1, 1.5), "tester")
    with listening(rig.config, answer=False), pytest.raises(PlantgateError, match="did not answer"):
        client.ask(rig.config, request)
    assert not client.daemon_running(rig.data_dir)
    assert client.ask(rig.config, request).id == 1
    with pytest.raises(PlantgateError, match="No daemon"):
        client.ask_daemon(rig.data_dir, requests.Reload())


def test_a_daemon_that_accepts_no_more_connections_still_counts_as_running(tmp_path):
    with socket.socket(socket.AF_UNIX) as listener, wire.socket_address(tmp_path) as address:
        listener.bind(address)
        listener.listen(0)
        assert all(client.daemon_running(tmp_path) for _ in range(5))


@pytest.mark.parametrize("body", [b"", b"\xc1", b"\x81\xa4type\xa4Drop", b"\x91" * 100_000])
def test_nonsense_is_an_error_to_send_back(body):
    with pytest.raises(InputError, match="does not understand"):
        wire.decode_request(body)
