"""Management datagrams and the attributes they carry."""
