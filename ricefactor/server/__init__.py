"""What puts the apps on the network: the API's root, the ASGI routes and the server itself."""
