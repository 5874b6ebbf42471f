"""An example controller: it drives a flock to a goal, and sees nothing but flocktrack's rows.

It needs only the standard library, so copy it and make it your own. Places are complex numbers, x + iy, in metres.
"""

import argparse
import cmath
import json
import socket
from typing import Any

COLUMNS = "flock_x,flock_y,flock_vx,flock_vy,furthest_*,robot_x,robot_y,robot_heading"  # for --udp-columns
PUSH, CLEAR = 0.7, 1.6  # from the furthest animal's circle: where the ducks walk away, and where they hardly mind
LEAD_S = 0.5  # it steers by where the flock will be this much later
ARRIVED = 0.5
TOP_SPEED = 1.8  # metres a second
SILENCE_S = 0.3  # without a row for this long, it stops the robot
STOP = (0.0, 0.0)


def steer(row: dict[str, Any], goal: complex) -> tuple[float, float]:
    """The robot's speed and rate of turn: go round the flock until it is between robot and goal, and then close in."""
    if row["flock_x"] is None or row["robot_heading"] is None:
        return STOP
    flock, robot = complex(row["flock_x"], row["flock_y"]), complex(row["robot_x"], row["robot_y"])
    radius = abs(complex(row["furthest_x"], row["furthest_y"]) - flock)
    ahead = flock + LEAD_S * complex(row["flock_vx"] or 0, row["flock_vy"] or 0)
    round_to_go = cmath.phase((ahead - goal) / (robot - flock))  # about the flock, to get behind it
    standoff = radius + PUSH + (CLEAR - PUSH) * min(abs(round_to_go), 1)
    target = flock + cmath.rect(standoff, cmath.phase(robot - flock) + max(-0.5, min(round_to_go, 0.5)))

    way = (target - robot) / cmath.rect(1, row["robot_heading"])  # as the robot sees it: ahead, and to the left
    return max(0, min(2.5 * way.real, TOP_SPEED)), 4 * cmath.phase(way)


def has_arrived(row: dict[str, Any], goal: complex) -> bool:
    return row["flock_x"] is not None and abs(complex(row["flock_x"], row["flock_y"]) - goal) < ARRIVED


def herd(rows: socket.socket, robot: tuple[str, int], goal: complex) -> None:
    """Answer each row that comes to the socket `rows` with a command to `robot`, until the flock is at the goal."""
    with socket.socket(type=socket.SOCK_DGRAM) as commands:

        def send(speed: float, turn: float) -> None:
            commands.sendto(json.dumps({"speed": speed, "turn": turn}).encode(), robot)

        try:
            while not ((row := newest(rows)) and has_arrived(row, goal)):
                send(*(steer(row, goal) if row else STOP))
        finally:
            send(*STOP)


def newest(rows: socket.socket) -> dict[str, Any] | None:
    """The last row that has come, so that none waits in a queue; None if rows have stopped."""
    datagram = None
    rows.settimeout(SILENCE_S)
    try:
        while True:
            datagram = rows.recv(65536)
            rows.settimeout(0)
    except TimeoutError, BlockingIOError:
        return json.loads(datagram) if datagram else None


def address(text: str) -> tuple[str, int]:
    host, port = text.split(":")
    return host, int(port)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Drive a flock to a goal, by the rows of `flocktrack track --udp`.")
    parser.add_argument("--goal", type=float, nargs=2, required=True, metavar=("X", "Y"))
    parser.add_argument("--rows", type=address, default="127.0.0.1:9870", help="HOST:PORT at which rows arrive")
    parser.add_argument("--robot", type=address, default="127.0.0.1:9871", help="HOST:PORT that takes commands")
    given = parser.parse_args()
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(given.rows)
        herd(listener, given.robot, complex(*given.goal))
    print("The flock is at the goal.")
