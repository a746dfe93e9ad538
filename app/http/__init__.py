"""What all endpoints share: guards, request bodies, downloads and error answers."""
