"""publish.py SECONDS: sends messages through a RabbitMQ on loopback, and takes them back."""

import sys
import time

import pika

channel = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1")).channel()
channel.queue_declare("orders")
channel.basic_consume("orders", lambda *_: None, auto_ack=True)
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    for _ in range(100):
        channel.basic_publish("", "orders", b"ink" * 100)
    channel.connection.process_data_events()
