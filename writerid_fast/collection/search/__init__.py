"""From a query to the nearest stored pages."""
