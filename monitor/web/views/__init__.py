"""Each view turns a query into one finding, which a template shows and the API returns."""
