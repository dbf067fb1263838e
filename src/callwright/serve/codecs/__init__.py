"""The server side of each wire protocol: request parsing, response encoding and error bodies."""
