//! Secure memory that you can run.
