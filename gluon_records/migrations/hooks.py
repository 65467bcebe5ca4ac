"""The two ways to migrate an object: for a class that is still there, and for one that is gone."""

from __future__ import annotations

from typing import Any, Callable

State = dict[str, Any]  # an object's attributes, as a pickle has them


def _set_state(kind: type[Any], instance: Any, state: Any) -> None:
    """Do what `pickle` would do if `kind` had no `__setstate__`."""
    inherited = getattr(super(kind, instance), "__setstate__", None)
    if inherited is not None:
        inherited(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(instance).update(attributes or {})
    for name, value in slots.items():
        setattr(instance, name, value)


def migrates(kind: type[Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Decorate a function of (instance, state) that edits each `kind` as it is unpickled.

    It gets the attributes before they are set. Today's objects and copies pass through it too,
    and it has to leave those as they are.
    """

    def install(migration: Callable[..., None]) -> Callable[..., None]:
        own = vars(kind).get("__setstate__")

        def __setstate__(self: Any, state: Any) -> None:
            # A subclass with __slots__ has a pair. In a copy, the dict is the original's own.
            if isinstance(state, dict):
                migration(self, state := dict(state))
            elif isinstance(state, tuple) and len(state) == 2 and isinstance(state[0], dict):
                state = dict(state[0]), state[1]
                migration(self, state[0])
            if own is None:
                _set_state(kind, self, state)
            else:
                own(self, state)

        kind.__setstate__ = __setstate__
        return migration

    return install


def rename(state: State, **new_names: str) -> None:
    for old, new in new_names.items():
        if old in state:
            state[new] = state.pop(old)


def assembled(kind: type[Any], **attributes: Any) -> Any:
    """Return an instance with these attributes, without calling its constructor."""
    instance = object.__new__(kind)
    vars(instance).update(attributes)
    return instance


class StandIn:
    """Stands for a class that is gone. Given its attributes, it turns into today's object.

    It does so in place, since other objects of the pickle may already refer to it.
    """

    def successor(self, state: State) -> Any:
        raise NotImplementedError

    def __setstate__(self, state: State) -> None:
        successor = self.successor(state)
        vars(self).update(vars(successor))
        self.__class__ = type(successor)


class Dropped(tuple[Any, ...]):
    """Stands for a named tuple that nothing needs any more."""

    def __new__(cls, *values: Any) -> Dropped:
        return super().__new__(cls)
