{"title": "A Light in the Attic", "price": "£51.77"}
{"title": "Tipping the Velvet", "price": "$20.00"}
{"title": "Soumission", "price": "sold out"}
{"title": "A light in the attic!", "price": "€60"}
