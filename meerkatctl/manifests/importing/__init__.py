"""Turns crontabs, Kubernetes CronJobs and Vercel's crons into a manifest."""
