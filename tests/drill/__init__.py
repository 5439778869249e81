"""The fault drill: three nodes under load, hurt at random, and judged from the service's own record."""
