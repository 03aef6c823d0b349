import pytest
from ipc.peers import Nursery, Peer

from anyhip.base.settings import settings


@pytest.fixture(scope="session")
def nursery():
    nursery = Nursery()
    yield nursery
    nursery.close()


@pytest.fixture(params=["id", "socket"])
def transport(request, monkeypatch):
    """Chooses this process's transport, and gives the variables that choose another's."""
    monkeypatch.setattr(settings(), "ipc_by_id", request.param == "id")
    return {"HSA_ENABLE_IPC_MODE_LEGACY": "1" if request.param == "id" else "0"}


@pytest.fixture
def spawn(nursery, devices_variable):
    """Makes peers that have one device of this kind."""
    peers = []

    def spawn(**variables):
        mode = {"HSA_ENABLE_IPC_MODE_LEGACY": str(int(settings().ipc_by_id))}
        peers.append(Peer(nursery, **{"ANYHIP_DEVICES": devices_variable} | mode | variables))
        return peers[-1]

    yield spawn
    for peer in peers:
        peer.kill()
        peer.channel.close()


@pytest.fixture
def peer(spawn):
    return spawn()
