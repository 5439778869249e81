def counts(node):
    return {state: count for state, count in node.client.status().counts.items() if count}
