"""A TCP relay on loopback that makes a server distant, slow to log in to, frozen or gone."""

import asyncio
from contextlib import suppress


class Relay:
    def __init__(self, server_port: int) -> None:
        self.server_port = server_port
        self.delay = 0.0
        self.login_delay = 0.0
        self.frozen = False
        self.down = False
        self.logins = 0
        self.clients: list[asyncio.StreamWriter] = []

    async def start(self) -> int:
        self.listener = await asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=1000)
        return int(self.listener.sockets[0].getsockname()[1])

    def cut(self, count: int | None = None) -> None:
        for client in self.clients[:count]:
            client.close()

    def stop(self) -> None:
        self.listener.close()
        self.cut()

    async def serve(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        self.clients.append(client)
        with suppress(OSError):
            if not self.down:
                self.logins += 1
                await asyncio.sleep(self.login_delay)
                replies, server = await asyncio.open_connection("127.0.0.1", self.server_port)
                await asyncio.gather(self.carry(requests, server, False), self.carry(replies, client, True))
        self.clients.remove(client)
        client.close()

    async def carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, delayed: bool) -> None:
        with suppress(OSError):
            while data := await source.read(65536):
                if not self.frozen:
                    asyncio.get_running_loop().call_later(self.delay * delayed, self.deliver, sink, data)
        asyncio.get_running_loop().call_later(self.delay * delayed, sink.close)

    @staticmethod
    def deliver(sink: asyncio.StreamWriter, data: bytes) -> None:
        if not sink.is_closing():
            sink.write(data)
