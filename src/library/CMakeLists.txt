seawall_layer(library OBJECT USES seawall_guard seawall_metrics seawall_wire)
