"""Bundles, transports, receipts, signatures and their schemas."""
