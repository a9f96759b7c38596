"""The issuer's benchmarks. They print figures and ratios, and assert nothing about time."""
