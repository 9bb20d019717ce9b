"""Grows a list by about 50 MB a second, beside a scratch buffer that turns over much more."""

import time

orders = []


def remember_order(number):
    orders.append([str(number + line) * 20 for line in range(3000)])


def render_page():
    return len(b"x" * 4_000_000)


for number in range(100_000):
    remember_order(number)
    render_page()
    time.sleep(0.005)
