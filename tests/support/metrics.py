from prometheus_client.parser import text_string_to_metric_families


def scrape(http):
    """Each sample's value, by its name and its labels' values."""
    response = http.get("/metrics")
    assert response.status_code == 200
    samples = (sample for family in text_string_to_metric_families(response.text) for sample in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}
