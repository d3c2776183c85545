"""Trainers: from known couples to a model file."""
