"""Tables, figures and the HTML viewer."""
