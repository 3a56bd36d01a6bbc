"""Lists of runs, each done once in one folder: experiments, comparisons and studies."""
