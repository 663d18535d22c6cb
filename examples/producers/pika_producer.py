"""A producer in Python, with pika and no heddle code. It has a file compressed, and checks the answer.

usage: python3 examples/producers/pika_producer.py FILE
"""
import base64
import gzip
import hashlib
import json
import os
import sys
import urllib.request

import pika

with open(sys.argv[1], "rb") as file:
    content = file.read()

parameters = pika.URLParameters(os.environ["HEDDLE_AMQP_URL"])
connection = pika.BlockingConnection(parameters)
channel = connection.channel()
channel.confirm_delivery()
replies = channel.queue_declare("", exclusive=True).method.queue

# With the content as its key, the same file is compressed once however often it is sent.
key = hashlib.sha256(content).hexdigest()
message = {"deployment": "texts", "key": key, "task": "compress", "args": [{"$bytes": base64.b64encode(content).decode()}]}
channel.basic_publish(
    exchange="",
    routing_key=os.environ.get("HEDDLE_CLUSTER", "heddle") + ".submit",
    body=json.dumps(message),
    # RabbitMQ vouches for user_id, and the tenant file's ACLs go by it.
    properties=pika.BasicProperties(
        reply_to=replies, correlation_id=key, user_id=parameters.credentials.username, delivery_mode=2
    ),
    mandatory=True,
)

_, _, body = next(channel.consume(replies, auto_ack=True))
connection.close()
answer = json.loads(body)
if not answer["ok"]:
    sys.exit(answer["error"]["message"])

if "url" in answer:  # A large value comes as a signed address.
    with urllib.request.urlopen(answer["url"]) as response:
        packed = response.read()
else:
    packed = base64.b64decode(answer["value"]["$bytes"])
if gzip.decompress(packed) != content:
    sys.exit("The answer is not the file.")
print(f"{len(content)} bytes became {len(packed)}, {'by url' if 'url' in answer else 'in the answer'}")
