//! Documents, sums files and busy servers, as every action that fetches meets them.
