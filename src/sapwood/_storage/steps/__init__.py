"""scikit-learn's pipelines and common steps, kept by their meaning and remade by its public API."""
