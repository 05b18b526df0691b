"""Inpainting: a network's fill, continued patterns and copied texture."""
