{"url": "https://a.example/kettle", "sku": "K-1", "name": "Copper kettle", "price": 49.90, "keywords": ["kettle", "copper"], "html": "<h1>Copper kettle</h1>"}
{"url": "https://b.example/p/17", "sku": "K-1", "name": "Kettle (copper)", "price": 44.50, "keywords": ["kettle", "tea"], "html": "<h1>Kettle</h1>"}
{"url": "https://a.example/lamp", "sku": "L-7", "name": "Brass lamp", "price": 120, "keywords": ["lamp"], "html": "<h1>Brass lamp</h1>"}
{"url": "https://a.example/kettle", "sku": "K-1", "name": "Copper kettle", "price": 49.90, "keywords": ["kettle", "copper"], "html": "<h1>Copper kettle</h1>"}
{"url": "https://b.example/p/23", "sku": "M-2", "name": "Cork mat", "price": 0, "keywords": ["mat"], "html": "<h1>Sold out</h1>"}
{"url": "https://b.example/p/31", "sku": "J-4", "name": "Glass jar, 1 l", "price": 6.25, "keywords": ["jar"], "html": "<h1>Glass jar</h1>"}
{"url": "https://b.example/p/40", "sku": "L-7", "name": "Lamp", "price": 131, "keywords": ["lamp", "desk"], "html": "<h1>Lamp</h1>"}
{"url": "https://a.example/tray", "sku": "T-9", "name": "Oak tray", "price": 18.75, "keywords": ["tray"], "html": "<h1>Oak tray</h1>"}
