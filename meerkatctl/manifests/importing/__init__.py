"""Turns crontabs and Kubernetes CronJobs that call URLs into a manifest."""
