"""Figures, tables and the HTML page: it draws results and computes none."""
