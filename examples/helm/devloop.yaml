# Two real Helm releases of one chart. Run `devloop dev`, and edit something:
#   values/shop.yaml   upgrades shop, and leaves status alone
#   chart/             upgrades both
apiVersion: devloop/v1
kind: Config
metadata:
  name: helm
deploy:
  helm:
    releases:
      - name: shop
        chartPath: chart
        valuesFiles: [values/shop.yaml]
        dependsOn: [status]
      - name: status
        chartPath: chart
        setValues:
          page.title: Status
        setValueTemplates:
          page.text: 'All is well in {{ default "development" .STAGE }}.'
portForward:
  - resourceType: service
    resourceName: shop
    port: 80
    localPort: 8080
