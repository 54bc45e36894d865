//! User data, datasources and networks, against Debian's cloud-init.
