"""Runs the committed components under wasmtime, with ZeroClaw's default limits.

Each line of stdin is {"path", "input"}; each line of stdout is what a fresh instance answered.
"""

import functools
import json
import sys
import time

from wasmtime import Config, Engine, Store, WasiConfig
from wasmtime.component import Component, Linker

FUEL = 1_000_000_000
MEMORY = 256 << 20

config = Config()
config.consume_fuel = True
engine = Engine(config)
linker = Linker(engine)
linker.add_wasip2()
linker.add_wasi_http()


@functools.cache
def load(path):
    return Component.from_file(engine, path)


def run(path, text):
    component = load(path)
    started = time.perf_counter()
    store = Store(engine)
    store.set_fuel(FUEL)
    store.set_limits(memory_size=MEMORY)
    store.set_wasi(WasiConfig())
    store.set_wasi_http()
    instance = linker.instantiate(store, component)

    def call(interface, name, *arguments):
        exported = instance.get_export_index(store, f"zeroclaw:plugin/{interface}@0.1.0")
        return instance.get_func(store, instance.get_export_index(store, name, exported))(store, *arguments)

    result = call("tool", "execute", text)
    return {
        "seconds": time.perf_counter() - started,
        "fuel": FUEL - store.get_fuel(),
        "success": result.success,
        "output": result.output,
        "error": result.error,
        "name": call("tool", "name"),
        "description": call("tool", "description"),
        "schema": json.loads(call("tool", "parameters-schema")),
        "plugin": call("plugin-info", "plugin-name"),
        "version": call("plugin-info", "plugin-version"),
    }


for line in sys.stdin:
    request = json.loads(line)
    try:
        answer = run(request["path"], request["input"])
    except Exception as error:
        answer = {"trap": str(error)}
    print(json.dumps(answer), flush=True)
